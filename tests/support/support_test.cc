#include "kiln/support/arch.h"
#include "kiln/support/file_lock.h"
#include "kiln/support/file_set.h"
#include "kiln/support/process.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/wire.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("words are split as a shell would, and nothing is expanded") {
  CHECK(Must(ShellSplit(R"( -I"a b" 'c "d"' e\ f $HOME `x` "" )")) ==
        Strings{"-Ia b", "c \"d\"", "e f", "$HOME", "`x`", ""});
  CHECK_HOLDS(Failure(ShellSplit("-D'open")), "never closed");
  const Strings awkward = {"", "a b", "it's", "$x;y", "é"};
  CHECK(Must(ShellSplit(ShellJoin(awkward))) == awkward);
}

TEST_CASE("an arch has many spellings and one name") {
  for (const char* text : {"sm_90a", "SM90A", "90a", "9.0a", " sm-90a "}) {
    CHECK(Must(Arch::Parse(text)).Name() == "sm_90a");
  }
  CHECK(Must(Arch::Parse("compute_120f")).Name() == "compute_120f");
  for (const char* text : {"", "sm_", "9", "sm_90b", "hopper", "0.90"})
    CHECK_FALSE(Arch::Parse(text));
}

TEST_CASE("code runs on the devices that its suffix allows") {
  const auto runs = [](const char* arch, int device) {
    return Must(Arch::Parse(arch)).RunsOn(device);
  };
  CHECK(runs("sm_80", 86));
  CHECK(runs("sm_100f", 103));
  CHECK(runs("compute_80", 120));
  CHECK_FALSE(runs("sm_86", 80));
  CHECK_FALSE(runs("sm_80", 90));
  CHECK_FALSE(runs("sm_100a", 103));
  CHECK_FALSE(runs("compute_90a", 100));
  CHECK_FALSE(runs("compute_100f", 120));
}

TEST_CASE("a digest tells where one field ends and the next starts") {
  CHECK(Hasher().Add("ab").Add("c").digest() != Hasher().Add("a").Add("bc").digest());
}

TEST_CASE("encoded fields come back whole, or not at all") {
  const std::string bytes = Encode(Strings{"a", ""}, std::optional<int>(7), true);
  Strings list;
  std::optional<int> number;
  bool flag = false;
  REQUIRE(Decode(bytes, list, number, flag));
  CHECK((list == Strings{"a", ""} && number == 7 && flag));
  for (size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(Decode(bytes.substr(0, size), list, number, flag));
  }
  std::string sealed = Seal(bytes);
  CHECK(Unseal(sealed) == bytes);
  sealed[3] ^= 1;
  CHECK_FALSE(Unseal(sealed));
}

TEST_CASE("a file's errors name the path and the reason") {
  const Scratch scratch;
  CHECK_HOLDS(Failure(ReadFile(scratch / "absent")), "absent", "No such file");
  CHECK(ReadFile(scratch.Write("long", "12345"), 4).error().code == ErrorCode::kLimit);
  CHECK(ReadFile("/dev/zero", 1 << 16).error().code == ErrorCode::kLimit);
  CHECK_HOLDS(Failure(WriteFile("/dev/full", "x")), "No space");
}

TEST_CASE("a lock excludes others from its slot until it goes") {
  const Scratch scratch;
  auto held = Must(FileLock::Try(scratch / "locks", 5));
  CHECK(held);
  CHECK_FALSE(Must(FileLock::Try(scratch / "locks", 5)));
  CHECK(Must(FileLock::Try(scratch / "locks", 6)));
  held.reset();
  CHECK(Must(FileLock::Try(scratch / "locks", 5)));
}

TEST_CASE("a file set notices an edit, and a file that appears") {
  const Scratch scratch;
  FileHashes hashes;
  FileSetBuilder builder(hashes);
  builder.AddRead(scratch.Write("a.h", "one"));
  builder.AddAbsent(scratch / "deep/b.h");
  CHECK(builder.set().IsCurrent("", hashes));
  SUBCASE("edited") { scratch.Write("a.h", "two"); }
  SUBCASE("appeared") { scratch.Write("deep/b.h", ""); }
  CHECK_FALSE(builder.set().IsCurrent("", hashes));
}

TEST_CASE("a header is hashed from the file that is open, whatever its path names by then") {
  const Scratch scratch;
  const std::string path = scratch.Write("a.h", "one");
  const Descriptor opened = OpenForReading(path);
  Must(RenameFile(scratch.Write("b.h", "two"), path));
  FileHashes hashes;
  FileSetBuilder builder(hashes);
  builder.AddRead(path, opened.get());
  CHECK_FALSE(builder.IsSteady());
  scratch.Write("a.h", "one");
  CHECK(builder.set().IsCurrent("", hashes));
}

TEST_CASE("a child's output and end are described") {
  Process child = Must(Process::Spawn({{"/bin/sh", "-c", "echo said; kill -SEGV $$"}}));
  CHECK_HOLDS(child.Wait().description, "SIGSEGV");
  CHECK(child.Output(100) == "said\n");
  CHECK_HOLDS(Failure(Process::Spawn({{"/absent/tool"}})), "/absent/tool");
}

TEST_CASE("a library names the symbol that it lacks") {
  CHECK_HOLDS(Failure(SharedLibrary::Open("libabsent.so.1")), "libabsent.so.1");
  const SharedLibrary math = Must(SharedLibrary::Open("libm.so.6"));
  double (*function)(double) = nullptr;
  CHECK_HOLDS(Failure(math.Require(function, "cuInit")), "libm.so.6", "cuInit");
  Must(math.Require(function, "sqrt"));
  CHECK(function(9) == 3);
}

}  // namespace kiln::test
