package job

// With so little room, every test here also evicts state and reads it back.
func init() { cacheBytes = 8 << 10 }
