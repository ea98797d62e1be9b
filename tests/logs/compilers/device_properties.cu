struct cudaDeviceProp {} p;
int rate = p.clockRate;
