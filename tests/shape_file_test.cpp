#include "harness/shape_file.hpp"

#include <fmt/format.h>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

using namespace std::string_literals;

std::string summary(const std::string& file) {
  std::string text;
  for (const harness::Row& row : harness::parse_shapes(file, "file").rows) {
    text += fmt::format("{} {} {} {} {} {} {} {};", row.title(), row.m, row.n, row.k, row.batch,
                        name(row.input), name(row.output_type()), row.layout);
  }
  return text;
}

TEST(ShapeFiles, OnlySizesAreRequired) {
  EXPECT_EQ(summary("k,n,m\n1,2,3"), "3x2x1 3 2 1 1 bf16 bf16 rcr;");
  EXPECT_EQ(
      summary("name,m,n,k,batch,input,output,layout\n\"a, b\",1,2,3,4,f16,f32,ccc\n,5,6,7,,f64"),
      "a, b 1 2 3 4 f16 f32 ccc;5x6x7 5 6 7 1 f64 f64 rcr;");
}

TEST(ShapeFiles, AreReadAsPeopleSaveThem) {
  for (
      const std::string& file : {
          "m;n;k;input\r\n1;2;3;f16\r\n"s,
          "m\tn\tk\tinput\r1\t2\t3\tf16\r"s,
          "\xef\xbb\xbfM, N, K, Input\n 1 , 2 , 3 , F16 ,,\n"s,
          "Our shapes as m n k\n\nm,n,k,input\n,,,\n# a comment\n#4,5,6\n\"1\",2.0,3,f16\n\n"s,
          "| m | n | k | input |\n|---|---|---|---|\n| 1 | 2 | 3 | f16 |\n"s,
          "m  n  k  input\n1  2  3  f16\n"s,
          "\xff\xfem\0,\0n\0,\0k\0,\0i\0n\0p\0u\0t\0\n\0\x31\0,\0\x32\0,\0\x33\0,\0f\0\x31\0\x36\0"s,
      }) {
    EXPECT_EQ(summary(file), "1x2x3 1 2 3 1 f16 f16 rcr;") << file;
  }
}

TEST(ShapeFiles, TheHeaderMayBeAComment) {
  EXPECT_EQ(summary("# m,n,k\n1,2,3\n# k,n,m\n4,5,6"), summary("m,n,k\n1,2,3\n4,5,6"));
}

TEST(ShapeFiles, ALineBreakInACellIsNamed) {
  EXPECT_THAT([] { summary("name,m,n,k\n\"a\nb\",1,2,3"); }, refuses("line 2: a quoted cell"));
}

TEST(ShapeFiles, TypesHaveTheirUsualSpellings) {
  EXPECT_EQ(
      summary("m,n,k,input,output\n1,1,1,FP16,float32\n1,1,1,torch.bfloat16,half\n1,1,1,int8"),
      "1x1x1 1 1 1 1 f16 f32 rcr;1x1x1 1 1 1 1 bf16 f16 rcr;1x1x1 1 1 1 1 i8 i32 rcr;");
}

TEST(ShapeFiles, ACellMayQuoteALog) {
  EXPECT_EQ(summary("name,m,n,k\nGemmTunableOp_Half_TN,1,2,3"),
            "GemmTunableOp_Half_TN 1 2 3 1 bf16 bf16 rcr;");
}

TEST(ShapeFiles, UnknownColumnsAreReported) {
  EXPECT_THAT(harness::parse_shapes("m,n,k,ouput\n1,2,3,f32", "file").notices,
              testing::ElementsAre("file: ignoring the column 'ouput'"));
}

TEST(ShapeFiles, ErrorsNameTheLineAndTheCause) {
  const auto reading = [](const char* file) { return [=] { summary(file); }; };
  EXPECT_THAT(reading("1,2,3"), refuses("no header row"));
  EXPECT_THAT(reading("m,n,k\n"), refuses("no rows"));
  EXPECT_THAT(reading("m,n,k\n\n1,2"), refuses("file, line 3: k is missing"));
  EXPECT_THAT(reading("m,n,k\n4,096,2,3"), refuses("4 fields, but the header has 3"));
  EXPECT_THAT(reading("m;n;k\n4.000;2;3"), refuses("m is '4.000'"));
  EXPECT_THAT(reading("m,n,k\n1,-2,3"), refuses("n is '-2'"));
  EXPECT_THAT(reading("m,n,k\n1,2,2147483648"), refuses("from 0 to 2147483647"));
  EXPECT_THAT(reading("name,m,n,k\nx,1,2,3\nTotal,1,2,3"), refuses("line 3: it is called 'Total'"));
  EXPECT_THAT(reading("m,n,k,alpha\n1,2,3,1e-42"), refuses("alpha is '1e-42'"));
  EXPECT_THAT(reading("title\nm,n,k,m\n\n1,2,3,4"), refuses("on line 2 has two columns called m"));
  EXPECT_THAT(reading("m,n,k,input\n1,2,3,f17"), refuses("input is 'f17'"));
  EXPECT_THAT(reading("m,n,k,epilogue\n1,2,3,bais"), refuses("line 2: epilogue is 'bais'"));
  EXPECT_THAT(reading("m,n,k,ldb\n1,2,3,2"), refuses("line 2: ldb: the leading dimension is 2"));
  EXPECT_THAT(reading("m,n,k,layout\n1,2,3,nt"), refuses("layout is 'nt'"));
  EXPECT_THAT([] { harness::read_shapes("/"); }, refuses("Is a directory"));
}

}  // namespace
}  // namespace heddle::test
