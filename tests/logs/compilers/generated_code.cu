void f() { int cudacell_unused; }
