package buffer

import "testing"

func TestEverySizeFitsItsClassWithLittleWaste(t *testing.T) {
	capacities := map[int]int{}
	for size := lentMin; size <= lentMax; size += 1 + size/997 {
		class, capacity := classOf(size)
		if again, _ := classOf(capacity); again != class || capacity < size || capacity > size+size/4 {
			t.Fatalf("%d bytes get %d in class %d, which comes back to class %d", size, capacity, class, again)
		}
		if known, ok := capacities[class]; ok && known != capacity {
			t.Fatalf("class %d has both %d and %d bytes", class, known, capacity)
		}
		capacities[class] = capacity
	}
}

func TestGetGivesTheSizeAskedForWhateverWasPut(t *testing.T) {
	Put(nil)
	for _, size := range []int{0, 1, lentMin - 1, lentMin, lentMin + 1, 5000, 5120, lentMax, lentMax + 1} {
		Put(new(make([]byte, size)))
		b := Get(size)
		if len(*b) != size {
			t.Errorf("asked for %d bytes, and got %d", size, len(*b))
		}
		Put(b)
	}
}
