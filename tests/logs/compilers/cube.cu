struct cube {} weakest;
int scuba = weakest.side;
