// How a cell is cut into items, and which definitions replace each other.
#include "unit.h"

#include "../no_notebook.h"

typedef struct {
    Preprocessed text;
    Items items;
} Split;

static void split_start(Split *split, const char *code) {
    *split = (Split){0};
    Source *source = source_new("cell", str_from(code));
    Failure failure = {0};
    if (!preprocess(span_whole(source), &(Surroundings){.find_macro = no_macro}, &split->text,
                    &failure))
        fail_msg("%s: %s", code, buf_text(&failure.message));
    source_release(source);
    split->items =
        items_split(&split->text, (EarlierItems){.find = no_item, .find_in = no_item_in});
}

static void split_free(Split *split) {
    items_free(&split->items);
    preprocessed_free(&split->text);
}

// Each item is a letter for its kind, then its qualified name.
static const char *const outlines[][2] = {
    {"int a = 1, b = 2, lo = a < b, hi = b > a;", "v:a v:b v:lo v:hi"},
    {"auto p = std::pair<int, int>{}, q = p;", "v:p v:q"},
    {"enum { A = x < y, B = y > x }; int n = B;", "t:A v:n"},
    {"template <int A, int B> Flag<A < B> less() {} int n;", "f:less v:n"},
    {"template <int A, int B> Flag<A<B> less() {} template <int A> int f() {}", "f:less f:f"},
    {"template <int A> Flag<Num<A>::v < Num<2>::v> operator<(X, X) {} int n;", "f:operator v:n"},
    {"template <int N, std::enable_if_t<N < 32, int> = 0> int f() {}", "f:f"},
    {"template <int N> std::enable_if_t<N < 32 && M < 4, int> f() {}", "f:f"},
    {"template <int N, bool B = N < 4, int C = 1> struct S : Base<N < 3> {} ; int n;", "t:S v:n"},
    {"std::array<int, N<4?1:2> a;", "v:a"},
    {"bool small = n < size<2, 3>(x), other;", "v:small v:other"},
    {"auto f = []<class T, class U>(T, U) {}; int n = a[0] < 1, m = 2 > 1;", "v:f v:n v:m"},
    {"int (maxi)(int p, int q) {} size_t (mini)(T t) {} T *(at)(int) {}", "f:maxi f:mini f:at"},
    {"make(x)(3); float(x)", "s: s:"},
    {"int (*table[2])(int), (*one)(int) noexcept = f, (*p) = 0;", "v:table v:one v:p"},
    {"int (S::*get)() const = &S::get; auto (*g)(int) -> int = f;", "v:get v:g"},
    {"int (*pick(int k))(int) {} int (&row(Index))[3] {} int n;", "f:pick f:row v:n"},
    {"typedef int (S::*Get)() const; typedef struct { int x; } A, *PA;", "t:Get t:A"},
    {"struct V; V::V() = default; V::~V() = default; V::x(1) = 2;", "t:V f:V f:V s:"},
    {"struct V; V::V() try : a{1} {} catch (...) {} int n;", "t:V f:V v:n"},
    {"template <class T> void f(T) requires requires(T t) { t.x; } {} int n;", "f:f v:n"},
    {"template <class T> requires requires { T::x; } && C<T> void f(T) {} int n;", "f:f v:n"},
    {"template <class T> struct S; template <class T> struct S<T>::Inner {};", "t:S t:S"},
    {"template <class T> struct B; B(int) -> B<long>; template <class T> B(T) -> B<T>;",
     "t:B t:B t:B"},
    {"int f [[nodiscard]] (int) {} [[maybe_unused]] alignas(16) float a[4];", "f:f v:a"},
    {"enum : char { A } e; struct : Base {} s;", "t:type_of_e v:e t:type_of_s v:s"},
    {"union { int i; float f; };", "t:type_of_i v:union_of_i v:i v:f"},
    {"again: for (;;) {} int n; done: int m;", "s: s: v:n s: v:m"},
    {"if (x) [[likely]] {} else [[unlikely]] {} int n;", "s: v:n"},
    {"int n; dim3 a(Cfg::M * n), b(Cfg::M * Cfg::N), c(x and y), d(is_same_v<A, B>);",
     "v:n v:a v:b v:c v:d"},
    {"int os; T f(std::ostream &os); void g(FILE); T h(Unknown, int); T v(Unknown, 3);",
     "v:os f:f f:g f:h v:v"},
    {"namespace [[deprecated]] a::inline b { int f(); } int a::f() {}", "f:a::b::f f:a::b::f"},
    {"namespace a { struct S; extern int (*hook)(int); } struct a::S {}; int (*a::hook)(int);",
     "t:a::S g:a::hook t:a::S g:a::hook"},
    {"int r, *p; double a(std::numbers::pi * r), b(M_PI * M_E); std::get<0>(*p)[1] = 5;",
     "v:r v:p v:a v:b s:"},
    {"struct O { enum E : int; }; enum O::E : int { K }; unsigned (u) = 3;", "t:O t:O v:u"},
    {"int node; const node &f(); node *g() {} node *p = 0; node * p;", "v:node f:f f:g v:p s:"},
    {"#pragma GCC unroll 4\nfor (;;) {}\n#pragma omp barrier\nint n;", "s: s: v:n"},
    {"#pragma omp declare simd\nint f() {}\n#pragma unroll\nint g() {}", "f:f f:g"},
};

UNIT_TEST(items_have_their_kinds_and_names) {
    static const char letters[] = {
        [ITEM_STATEMENT] = 's', [ITEM_VARIABLE] = 'v', [ITEM_GLOBAL] = 'g', [ITEM_CONSTANT] = 'c',
        [ITEM_FUNCTION] = 'f',  [ITEM_TYPE] = 't',     [ITEM_INCLUDE] = 'i'};
    int wrong = 0;
    for (size_t i = 0; i < countof(outlines); i++) {
        Split split;
        split_start(&split, outlines[i][0]);
        Buf outline = {0};
        vec_each (item, &split.items)
            buf_printf(&outline, "%s%c:%.*s%.*s", outline.len ? " " : "", letters[(*item)->kind],
                       STR_ARG(item_path(*item)), STR_ARG((*item)->name));
        if (!str_is(buf_str(&outline), outlines[i][1]))
            wrong++, print_error("%s\n    gives %s\n", outlines[i][0], buf_text(&outline));
        buf_free(&outline);
        split_free(&split);
    }
    assert_int_equal(wrong, 0);
}

// In these two tables, the last two items of a row are compared.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long rows are wrapped
static const char *const edits[] = {
    "void f(const unsigned n, float x[]) {} int f(unsigned int, float *__restrict__ const p = 0) "
    "{}",
    "void f(long int unsigned, signed, volatile short int) {} void f(std::size_t, int, int16_t) {}",
    "using std::vector; void f(vector<int>) {} void f(std::vector<int>) {}",
    "void f() {} void f(void) noexcept {}",
    "void f(int g(int x), const float m[2][3]) {} void f(int (*)(const int), float const (*m)[3]) "
    "{}",
    "void f(std::vector<unsigned> const &v) {} void f(const vector<unsigned int> &) {}",
    "void f(std::function<int(float x)>) {} void f(std::function<int (const float)> g) {}",
    "void f([[maybe_unused]] int n, bool b = x < y, bool c = y > x) {} void f(int, bool, bool) {}",
    "using P = float *; void f(const P p) {} void f(float *) {}",
    "typedef void (*Call)(int); void f(Call) {} void f(void (*)(int)) {}",
    "typedef float Row[3]; void f(Row r) {} void f(float *r) {}",
    "typedef struct tag {} name; void f(name) {} void f(struct tag) {}",
    "namespace a { struct S {}; } using a::S; void f(S) {} void f(a::S) {}",
    "namespace a { using R = float; } namespace b { using R = int; } void f(a::R) {} void f(float) "
    "{}",
    "template <class T, int N> void f(T) {} template <typename U, size_t M = 2> int f(U u) {}",
    "template <class T> auto f(T a) -> decltype(a.a) {} template <class U> auto f(U b) -> "
    "decltype(b.a) {}",
    "template <class T> requires C<T> void f(T) {} template <class U> requires C<U> int f(U) {}",
    "template <class T> std::vector<T> f(T) {} template <class T> std::list<T> f(T) {}",
    "template <class T> struct K<T *> {}; template <typename U> struct K<U *> {};",
    "template <> struct K<unsigned> {}; template <> struct K<unsigned int> {};",
    "namespace std { template <> struct hash<S> {}; } template <> struct std::hash<S> {};",
    "template <class T> constexpr int v<T &> = 1; template <class U> constexpr int v<U &> = 2;",
    "struct S; template <class T> template <class U> void S<T>::f(U) {} template <class A> "
    "template <class B> void S<A>::f(B) {}",
    "struct V; V &V::operator()(int) {} ::V &::V::operator ()(int k) {}",
    "__global__ void k(float *) {} __global__ void k(const float *) {}",
};

static const char *const overloads[] = {
    "void f(char **) {} void f(char *const *) {}",
    "void f(int *&) {} void f(int *const &) {}",
    "void f(int *) {} void f(volatile int *) {}",
    "void f(char) {} void f(signed char) {}",
    "void f(long) {} void f(long long) {}",
    "void f(int) {} void f(int, ...) {}",
    "void f(int *(&)[3]) {} void f(int (*&)[3]) {}",
    "void f(int (*)(const char *)) {} void f(int (*)(char *)) {}",
    "void f(void (*)()) {} void f(void (*)() noexcept) {}",
    "void f(int (S::*)()) {} void f(int (S::*)() const) {}",
    "void f(int A::*) {} void f(int B::*) {}",
    "void f(std::function<void()>) {} void f(std::function<void(int)>) {}",
    "void f(Pair<int, float>) {} void f(Pair<float, int>) {}",
    "void f(Num<N * 2>) {} void f(Num<N * 3>) {}",
    "void f(Num<N * A>) {} void f(Num<N * B>) {}",
    "void f(Num<g(A, B)>) {} void f(Num<g(A * B)>) {}",
    "void f(Num<g(x * a)>) {} void f(Num<g(x * b)>) {}",
    "void f(Num<sizeof(int)>) {} void f(Num<sizeof(char)>) {}",
    "void f(decltype(a)) {} void f(decltype(b)) {}",
    "namespace a { template <class> struct B; using S = B<int>; } namespace b { template <class> "
    "struct B; using S = B<int>; } void f(a::S) {} void f(b::S) {}",
    "void f(A::B) {} void f(AB) {}",
    "using P = float *; void f(const P &) {} void f(const float *&) {}",
    "template <class T> struct vector {}; void f(vector<int>) {} void f(std::vector<int>) {}",
    "using byte = char; void f(byte) {} void f(std::byte) {}",
    "typedef struct tag {} name, *pointer; void f(name) {} void f(pointer) {}",
    "namespace a { using R = float; } namespace b { using R = int; } namespace a { void f(R) {} "
    "void f(int) {} }",
    "using T = int; struct S { using T = float; }; void S::f(T) {} void S::f(int) {}",
    "struct S; void S::f() const {} void S::f() const volatile {}",
    "struct S; S::operator int() {} S::operator int *() {}",
    "void f(int) {} template <> void f(int) {}",
    "void f(std::integral auto) {} void f(std::floating_point auto) {}",
    "template <class T> void f() {} template <class... T> void f() {}",
    "template <int N> void f() {} template <Mode M> void f() {}",
    "template <class T> void f() {} template <template <class> class T> void f() {}",
    "template <Same<int> T> void f(T) {} template <Same<char> T> void f(T) {}",
    "template <class T> void f(T) requires A<T> {} template <class T> void f(T) requires B<T> {}",
    "template <class T> auto f(T t) -> decltype(t.size()) {} template <class T> auto f(T t) -> "
    "decltype(t.count) {}",
    "template <class T> typename T::a f(T) {} template <class T> typename T::b f(T) {}",
    "template <class T, If<T, int> = 0> void f() {} template <class T, Unless<T, int> = 0> void "
    "f() {}",
    "template <int N, typename enable_if<N < 3>::type * = nullptr> void f() {} template <int N, "
    "typename enable_if<N >= 3>::type * = nullptr> void f() {}",
    "template <bool B> using If = enable_if_t<B>; template <int N> If<N == 1> f() {} template <int "
    "N> If<N == 2> f() {}",
    "template <std::integral T> struct K<T> {}; template <std::floating_point T> struct K<T> {};",
    "template <class T> requires A<T> struct K<T> {}; template <class T> requires B<T> struct K<T> "
    "{};",
    "template <class A, class B> struct K<A, B *> {}; template <class A, class B> struct K<A *, B> "
    "{};",
    "template <> struct K<int> {}; template <> struct K<const int> {};",
    "template <> struct K<int[2]> {}; template <> struct K<int *> {};",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static void compare_keys(const char *const *rows, size_t count, bool same) {
    int wrong = 0;
    for (size_t i = 0; i < count; i++) {
        Split split;
        split_start(&split, rows[i]);
        assert_true(split.items.len >= 2);
        Str first = split.items.items[split.items.len - 2]->key,
            second = vec_last(&split.items)->key;
        if (!first.len || !second.len || str_equal(first, second) != same)
            wrong++, print_error("%s\n    %s\n    %s\n", rows[i], first.data, second.data);
        split_free(&split);
    }
    assert_int_equal(wrong, 0);
}

UNIT_TEST(an_edit_has_the_same_key) {
    compare_keys(edits, countof(edits), true);
}

UNIT_TEST(an_overload_has_another_key) {
    compare_keys(overloads, countof(overloads), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_have_their_kinds_and_names),
        cmocka_unit_test(an_edit_has_the_same_key),
        cmocka_unit_test(an_overload_has_another_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
