void f(int n) { static int a[n]; a[0] = 1; }
