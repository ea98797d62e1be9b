__attribute__((error("cudacell: device only"), noipa)) int d() { return 0; }
int h() { return d(); }
