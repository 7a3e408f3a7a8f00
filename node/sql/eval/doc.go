// Package eval computes the constant expressions of INSERT ... VALUES:
// literals, arithmetic, ||, CAST, the clock, and ARRAY, MAP and STRUCT values.
//
// It follows Spark SQL's ANSI mode in the time zone UTC, but is stricter about
// storing: only CAST rounds a decimal or drops a fraction, and a column refuses
// a value that it cannot hold. There are two exceptions. FLOAT and DOUBLE take
// the nearest number they have, and the clock is read to a column's precision.
//
// Whole numbers without a suffix are BIGINT, or DECIMAL if too large for it.
// Dividing exact numbers gives a DECIMAL, so 7 / 2 is 3.5. A number with an
// exponent is stored exactly, but counts as a DOUBLE in arithmetic.
package eval
