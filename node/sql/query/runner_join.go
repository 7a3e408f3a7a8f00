package query

import "github.com/tarnstore/tarn/log/cell"

// lookUp fills in a join's columns for the whole block, and asks for each key once.
func (s *stageRun) lookUp(j *join) error {
	var keys [][]byte
	positions, wanted := map[string]int{}, make([]int, len(s.block))
	for i := range s.block {
		it := &s.block[i]
		s.row.Cells, wanted[i] = s.cellsOf(i), -1
		if clear(s.row.Cells[j.first : j.first+len(j.fields)]); it.state != passing || s.removes(it) {
			continue
		}
		key, err := s.probe(j)
		if err != nil {
			if err := s.fail(it, err); err != nil {
				return err
			}
		} else if key != nil {
			if _, asked := positions[string(key)]; !asked {
				positions[string(key)], keys = len(keys), append(keys, key)
			}
			wanted[i] = positions[string(key)]
		}
	}
	var rows [][]byte
	if len(keys) > 0 {
		var err error
		if rows, err = s.outlet.Lookup(j.table, keys); err != nil {
			return err
		}
	}
	for i := range s.block {
		it, matched := &s.block[i], false
		if it.state != passing || s.removes(it) {
			continue
		}
		s.row.Cells = s.cellsOf(i)
		joined := s.row.Cells[j.first : j.first+len(j.fields)]
		if wanted[i] >= 0 && rows[wanted[i]] != nil {
			cell.Split(joined[:0], j.fields, rows[wanted[i]])
			var err error
			if matched, err = j.on.Holds(&s.row); err != nil {
				if err := s.fail(it, err); err != nil {
					return err
				}
				continue
			}
		}
		if !matched {
			if clear(joined); !j.outer {
				it.state = filteredOut
			}
		}
	}
	return nil
}

// probe returns nil for a row whose values can be no key.
func (s *stageRun) probe(j *join) (key []byte, err error) {
	for i, e := range j.keys {
		if key, err = e.Append(key, &s.row); err != nil {
			_, err = j.probes[i].Eval(&s.row)
			return nil, err
		}
	}
	return key, nil
}
