import os

import hypothesis
import pytest
from libraries import LIBRARIES, need

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", params=LIBRARIES)
def library(request):
    return LIBRARIES[request.param]()


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """For PyTorch."""
    if request.param == "cuda" and not need("torch").cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return request.param


@pytest.fixture
def cache(tmp_path):
    """An environment whose kernel cache and tuning store are empty."""
    return os.environ | {"HEDDLE_CACHE_DIR": str(tmp_path / "cache")}
