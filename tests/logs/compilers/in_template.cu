#line 1 "library.h"
template <class T> int get(T t) { return t.value; }
#line 4 "In[1]"
int a = get(1);
