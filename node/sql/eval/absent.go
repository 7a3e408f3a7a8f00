package eval

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var randomFunctions = strings.Fields(`rand randn random randstr uniform uuid shuffle monotonically_increasing_id`)

// absentFunctions are Spark's. They are no typos, and a name that is spelled alike means
// something else.
var absentFunctions = strings.Fields(`acosh aggregate any approx_percentile array_append array_compact array_except
	array_intersect array_max array_min array_position array_remove array_repeat array_size array_sort array_union
	arrays_overlap arrays_zip ascii asinh atanh bin bit_and bit_count bit_length bit_or bit_xor char chr conv
	convert_timezone corr cosh cot covar_pop covar_samp crc32 cume_dist decode dense_rank elt encode every exists
	explode explode_outer expm1 factorial filter find_in_set flatten forall format_number format_string from_csv
	from_json grouping hash hypot inline json_tuple kurtosis lag lead levenshtein listagg log1p make_interval
	make_timestamp map_concat map_entries map_filter map_from_arrays map_from_entries mask mode nanvl next_day
	nth_value ntile overlay parse_json parse_url percent_rank percentile_approx percentile_cont percentile_disc
	posexplode printf rank regexp_count regexp_extract_all regexp_instr regexp_substr rint row_number sequence sha sha1
	sinh skewness slice some soundex space stack str_to_map string_agg tanh to_char to_csv to_number transform try_add
	try_avg try_multiply try_subtract try_sum typeof url_decode url_encode width_bucket window xxhash64 zip_with`)

func failUnknownFunction(at site, written string) {
	switch {
	case slices.Contains(randomFunctions, at.name):
		fail(at.pos, "%s is not supported: a statement must give the same result each time, since every shard plans it "+
			"and a write may be retried; compute the value in the client", at.name)
	case slices.Contains(absentFunctions, at.name):
		fail(at.pos, "this version of Tarn has no function %s", at.name)
	}
	// A slip in median is often nearer to mean, which would run and give a wrong answer.
	offered := slices.DeleteFunc(append(Functions(), "cast"), func(name string) bool { return name == "mean" })
	fail(at.pos, "unknown function %q%s", syntax.Excerpt(written), suggest.Hint(written, offered))
}
