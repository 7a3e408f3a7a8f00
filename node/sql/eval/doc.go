// Package eval is Tarn's one expression engine. A [Compiler] checks an expression's names
// and types against a list of columns, and the [Expr] that it returns is then computed for
// each encoded row. [Constant] does both at once, for INSERT ... VALUES.
// It is not public API.
//
// It follows Spark SQL's ANSI mode in the time zone UTC, but is stricter about storing:
// only CAST rounds a decimal or drops a fraction, and a column refuses a value that it
// cannot hold. There are two exceptions. FLOAT and DOUBLE take the nearest number they
// have, and the clock is read to a column's precision.
//
// In VALUES, numbers keep every digit until they are stored. Whole ones without a suffix
// are BIGINT, or DECIMAL if too large for it. Dividing exact numbers gives a DECIMAL. A
// number with an exponent is stored exactly, but counts as a DOUBLE in arithmetic.
//
// Invariants:
//  1. An Expr never changes, and reads nothing but its [Row]. Goroutines may share it, and
//     it gives the same result on every node that has the same rules for time zones.
//  2. An Expr's value is NULL or fits its type, so encoding it cannot fail.
//  3. No computed value is larger than a row may be.
//  4. Every error, from compiling or from computing, is a [*syntax.Error].
//  5. A part without columns is computed once, when it is compiled. Its error is reported
//     then, unless a condition may keep it from being reached.
//
// A job's checkpoint stores each [State], under the version of that job's record. Numbers are
// uvarints, and bytes and digits each follow their length:
//
//	| count<<2, with bit 0 for a value and bit 1 for a sum | value | sum |
//	value = | row.Kind | scale | n, zigzag | bytes | the digits of a DECIMAL that n cannot hold |
//	sum   = | a float's bits | those of what rounding has lost |
//
// So what each aggregate function keeps in those fields is a stored format too.
package eval
