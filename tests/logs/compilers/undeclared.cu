int a = 1 + nothing;
