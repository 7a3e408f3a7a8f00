// Package spelling reads single values as people write them, and gives the text that package row
// takes. It never chooses between two readings: it returns both. It is not public API.
package spelling
