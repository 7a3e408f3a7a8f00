package query

// FiltersPartitions reports whether Local.MayMatchPartition can rule any partition out.
func (p *Plan) FiltersPartitions() bool { return len(p.partitionFilters) > 0 }
