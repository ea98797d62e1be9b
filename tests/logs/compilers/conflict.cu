namespace n { int a; }
int a;
using n::a;
