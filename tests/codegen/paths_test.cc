#include "kiln/codegen/paths/path_map.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE(
    "flags that differ only in their folders are equal without them, unless they are macros") {
  const auto without = [](const std::string& line) {
    Strings roots;
    return WithoutPaths(Split(line, " "), roots);
  };
  CHECK(without("-I/a/x -isystem /b --sysroot=/c") == without("-I/y -isystem /z/b --sysroot=/d"));
  CHECK(without("-Ia") != without("-Ib"));
  CHECK(without("-DPLACE=/a") != without("-DPLACE=/b"));
  CHECK(without("-D PLACE=/a") != without("-D PLACE=/b"));
}

TEST_CASE("a path moves with the longest root that holds it") {
  const PathMap map({"/old", "/old/venv", "/same", "/same"}, {"/new", "/old/venv", "/a", "/b"});
  CHECK(map.Path("/old/k.cu") == "/new/k.cu");
  CHECK(map.Path("/old/venv/a.h") == "/old/venv/a.h");
  CHECK(map.Path("/older/a.h") == "/older/a.h");
  CHECK(map.Text("-I/old /old/venv/a.h(1) /x/old/a /old.h") ==
        "-I/new /old/venv/a.h(1) /x/old/a /old.h");
  CHECK(map.FindInText("in /old/venv/a.h") == nullptr);
  CHECK(map.FindInText("x/old/k.cu")->to == "/new");
  CHECK(map.IsAmbiguous(*map.Find("/same/a.h")));
}

}  // namespace kiln::test
