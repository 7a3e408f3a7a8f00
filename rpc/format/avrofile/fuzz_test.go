package avrofile

import (
	"testing"

	"github.com/hamba/avro/v2/ocf"
	"github.com/ulikunitz/xz"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

func FuzzFile(f *testing.F) {
	values, _ := words(5)
	for _, codec := range oracleCodecs {
		f.Add(oracleFile(`"string"`, values, ocf.WithCodec(codec), ocf.WithBlockLength(3)))
	}
	f.Add(xzFile(encode("a", "b"), 2, xz.CRC32))
	f.Add(bzip2File())
	f.Add(archiveFile(fittest.RandomTable(1, 3)))
	f.Fuzz(func(t *testing.T, file []byte) { readUpTo(t, file, 100) })
}

// FuzzRows gets past the framing, which few changes to a whole file do.
func FuzzRows(f *testing.F) {
	for seed := range uint64(20) {
		table := fittest.RandomTable(seed, 1)
		f.Add(fittest.Must(row.NewSchema(table.Fields)).Avro(), table.Rows[0])
	}
	f.Add(`["null","string",`+money+`,`+point+`,{"type":"map","values":["geo.p","double"]}]`, encode(4, 1, "k", 0, 1, 0))
	f.Add(`{"type":"array","items":[{"type":"enum","name":"e","symbols":["A"]},`+logical("long", "time-micros")+`]}`, encode(2, 0, 0, 1, 5, 0))
	f.Add(doubling(3), []byte{})
	f.Fuzz(func(t *testing.T, schema string, data []byte) { read(t, plainFile(schema, data)) })
}
