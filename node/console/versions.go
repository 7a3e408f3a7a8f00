package console

const versionsShown = 200

// versions gives the end of SHOW VERSIONS, which a page would get cut off before its newest rows.
func (r *request) versions() (any, error) {
	d, err := r.find()
	if err != nil {
		return nil, err
	}
	c, err := r.Client(r.ctx)
	if err != nil {
		return nil, err
	}
	newest, older := result{Rows: [][]*string{}}, 0
	for part, err := range c.Query(r.ctx, "SHOW VERSIONS FROM "+d.QuotedName()) {
		if err != nil {
			return nil, err
		}
		newest.addHeads(part)
		for _, version := range part.Rows {
			cells, _ := cellsOf(version, resultBytesMax)
			if newest.Rows = append(newest.Rows, cells); len(newest.Rows) > versionsShown {
				newest.Rows, older = newest.Rows[1:], older+1
			}
		}
	}
	return object{"newest": newest, "older": older}, nil
}
