namespace cub {}
cub::BlockScan<int, 32> scan;
