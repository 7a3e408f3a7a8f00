package eval

import "fmt"

// stepsMax bounds an operation whose cost is the product of its operands' sizes, since nothing
// can interrupt it. It allows a pattern of 64 parts on the largest value.
const stepsMax = 1 << 29

var errWork = fmt.Errorf("one value would take more than the limit of %d steps; use a shorter value or a simpler pattern", stepsMax)

func checkWork(count, stepsEach int) error {
	if stepsEach > 0 && count > stepsMax/stepsEach {
		return errWork
	}
	return nil
}
