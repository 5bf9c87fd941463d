#include "plugins/opencl/kernels/sources.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "plugins/opencl/cache/test_folder.h"

namespace quern::opencl {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

using Sources = FolderTest;

TEST(BuildOptions, AreAnOrderedSet) {
  BuildOptions options = {"-DB", ""};
  options.Add("-DA").Add("-DB").AddIf(false, "-DX").AddIf(true, "-DC").Define("N", 4);
  options.AddEither(true, "-DD", "-DX").AddEither(false, "-DX", "-DE");
  options.AddMany({"-DG", "-DF"}).AddManyIf(false, {"-DX"}).AddManyIf(true, {"-DH"});
  EXPECT_EQ(options.ToString(), "-DA -DB -DC -DD -DE -DF -DG -DH -DN=4");
  EXPECT_THAT(options.options(), SizeIs(9));
}

TEST(Identifiers, AreMadeOfAnyText) {
  EXPECT_EQ(SafeIdentifier("/layer1/layer1.0/Conv"), "layer1_layer1_0_Conv");
  EXPECT_EQ(SafeIdentifier("../\"*/\n-D x"), "D_x");
  EXPECT_EQ(SafeIdentifier("42"), "n42");
  EXPECT_EQ(SafeIdentifier("\xE5\xB1\x82"), "n");
  EXPECT_LT(SafeIdentifier(std::string(5000, 'a')).size(), 100);
}

TEST_F(Sources, IncludesAreResolvedAsACompilerWould) {
  Write("parts/once.h", "\xEF\xBB\xBF#pragma once\r\n#include \"near.h\" /* a\r\nb */\r\nonce\r\n");
  Write("parts/near.h", "#include \"once.h\"\n# include <top.h>\nnear");
  Write("top.h", "top\n");
  const std::string main =
      Write("main.cl", "/*\n#include \"top.h\"\n*/\n#include \"parts/once.h\"\nend");
  const std::string source = *ComposeSource({.file = main}, folder_);
  EXPECT_THAT(source,
              AllOf(HasSubstr("/*\n#include \"top.h\"\n*/"), HasSubstr("#line 1 \"top.h\"\ntop\n"),
                    HasSubstr("near\n#line 2 \"once.h\"\n /* a\r\nb */"), HasSubstr("#ifndef"),
                    HasSubstr("#line 4 \"main.cl\"\n\nend"), Not(HasSubstr("\xEF"))));
  EXPECT_FALSE(HasIncludes(source));
  EXPECT_TRUE(HasIncludes(*ComposeSource({.splice = "#include \"elsewhere.h\""}, folder_)));
}

TEST_F(Sources, AKernelIsFoundByItsDefinition) {
  Write("a.cl", "// kernel void blur(\nvoid blur(int x) {}\nkernel void other() { blur(1); }");
  const std::string path = Write(
      "b.cl", "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\nvoid blur (int x) {}");
  EXPECT_EQ(*FindKernelFile("blur", folder_), path);
  EXPECT_THAT(FindKernelFile("blu", folder_).status().message(), HasSubstr(folder_));
}

}  // namespace
}  // namespace quern::opencl
