package row_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

func sales() *row.Schema {
	schema, err := row.NewSchema([]row.Field{
		{Name: "order_id", Type: row.Type{Kind: row.KindBigInt, NotNull: true}},
		{Name: "day", Type: row.Type{Kind: row.KindDate}},
		{Name: "total", Type: row.Type{Kind: row.KindDecimal, Precision: 8, Scale: 2}},
	})
	if err != nil {
		log.Fatal(err)
	}
	return schema
}

func Example() {
	type Sale struct {
		OrderID int
		Day     time.Time
		Amount  *float64 `tarn:"total"`
	}
	schema := sales()
	data, err := schema.Append(nil, &Sale{OrderID: 7, Day: time.Date(2026, 2, 28, 0, 0, 0, 0, time.UTC), Amount: new(4.5)})
	if err != nil {
		log.Fatal(err)
	}

	r, _, err := schema.Next(data)
	if err != nil {
		log.Fatal(err)
	}
	var sale Sale
	if err := r.Scan(&sale); err != nil {
		log.Fatal(err)
	}
	fmt.Println(r)
	fmt.Println(sale.OrderID, sale.Day.Weekday(), *sale.Amount)
	// Output:
	// {"order_id":7,"day":"2026-02-28","total":"4.50"}
	// 7 Saturday 4.5
}

func ExampleBuilder() {
	builder := sales().NewBuilder()
	if err := builder.Set("order_id", row.Text("7")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(builder.Set("day", "2026-02-30"))

	r, err := builder.Row()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r)
	// Output:
	// column "day": "2026-02-30" is not a valid DATE: there is no such day or time
	// {"order_id":7,"day":null,"total":null}
}

func ExampleSchema_AppendJSON() {
	for _, object := range []string{`{"order_id": 7, "total": 1.234}`, `{"order_id": 7, "totl": 1}`} {
		_, err := sales().AppendJSON(nil, []byte(object))
		fmt.Println(err)
	}
	// Output:
	// column "total": "1.234" is not a valid DECIMAL(8, 2): it has too many digits after the point (at most 2)
	// unknown column "totl"; did you mean "total"?
}
