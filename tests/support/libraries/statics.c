/* A library with much static data. */
__attribute__((visibility("default"), aligned(4096))) char zeros[24 << 20];
