"""The worker unloads the cells that nothing points into, and only those."""

import pytest

POINTERS_INTO_CELLS = [
    'std::vector<const char *> words; words.push_back("first");',
    'words.push_back("second");',
    "std::function<int()> counter;",
    "counter = [] { static int n = 0; return ++n + ticks - ticks; };",
    "struct Base { virtual int id() { return 1; } }; Base *object;",
    "struct Derived : Base { int id() override { return 2; } }; object = new Derived;",
    'signal(SIGUSR1, [](int) { puts("signal"); });',
    "int ticket() { thread_local int n = 0; return ++n; } ticket();",
]
COUNT_LOADED = r"""
int loaded = 0;
FILE *maps = fopen("/proc/self/maps", "r");
for (char line[4096]; fgets(line, sizeof line, maps);)
    loaded += strstr(line, " r-xp ") && strstr(line, "(deleted)");
fclose(maps);
loaded"""


@pytest.mark.cpu  # a GPU's driver has so much memory that a search comes less often
def test_cells_are_unloaded_unless_something_points_into_them(fresh_kernel):
    fresh_kernel.ok("#include <csignal>\n#include <functional>\nint ticks = 0;")
    for cell in POINTERS_INTO_CELLS:
        fresh_kernel.ok(cell)
    cells = 1200
    for _ in range(cells // 2):
        fresh_kernel.ok("ticks++;")
        fresh_kernel.ok("std::vector<int> replaced(3, ticks);")
    assert int(fresh_kernel.ok(COUNT_LOADED).value) < cells // 4
    # A new value has to reach the references that are left, and none that went with an object.
    fresh_kernel.ok("int ticks = ticks + 1;")
    uses = """raise(SIGUSR1);
    printf("%s %s %d %d %d %d", words[0], words[1], counter(), object->id(), ticket(), ticks);"""
    assert fresh_kernel.ok(uses).stdout == "signal\nfirst second 1 2 2 601"
