const char *s = "éééééééé", *t = nothing, *u = s;
