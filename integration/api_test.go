package integration

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

var pin = flag.Bool("pin", false, "add to testdata what this commit would promise as a release")

var publicPackages = []string{module + "rpc/client", module + "log/row", module + "node/tarntest"}

// apiLister spells each exported name on a line, without the names of parameters.
type apiLister struct {
	t     *testing.T
	pkg   *types.Package
	lines []string
}

func (l *apiLister) qualify(p *types.Package) string {
	if domain, _, _ := strings.Cut(p.Path(), "/"); strings.Contains(domain, ".") && !slices.Contains(publicPackages, p.Path()) {
		l.t.Errorf("the API of %s uses %s, which is not public", l.pkg.Name(), p.Path())
	}
	if p == l.pkg {
		return ""
	}
	return p.Name()
}

func unnamed(list *types.Tuple) *types.Tuple {
	var all []*types.Var
	for v := range list.Variables() {
		all = append(all, types.NewParam(token.NoPos, nil, "", withoutNames(v.Type())))
	}
	return types.NewTuple(all...)
}

func withoutNames(t types.Type) types.Type {
	if s, ok := t.(*types.Signature); ok && s.TypeParams() == nil {
		return types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return t
}

func (l *apiLister) spell(t types.Type) string { return types.TypeString(withoutNames(t), l.qualify) }

func (l *apiLister) add(format string, args ...any) {
	l.lines = append(l.lines, l.pkg.Name()+"."+fmt.Sprintf(format, args...))
}

func (l *apiLister) addObject(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		l.add("%s const %s = %s", o.Name(), l.spell(o.Type()), o.Val().ExactString())
	case *types.TypeName:
		l.addType(o)
	default:
		l.add("%s %s", o.Name(), l.spell(o.Type()))
	}
}

func (l *apiLister) addType(o *types.TypeName) {
	if fields, ok := o.Type().Underlying().(*types.Struct); ok {
		l.add("%s type struct; comparable: %t", o.Name(), types.Comparable(o.Type()))
		for f := range fields.Fields() {
			if f.Exported() {
				l.add("%s.%s field %s", o.Name(), f.Name(), l.spell(f.Type()))
			}
		}
	} else if s, ok := o.Type().Underlying().(*types.Signature); ok && strings.HasSuffix(o.Name(), "Option") && s.Params().Len() == 1 {
		l.add("%s type option", o.Name()) // of settings that are not exported
	} else {
		l.add("%s type %s", o.Name(), l.spell(o.Type().Underlying()))
	}
	ofValue := types.NewMethodSet(o.Type())
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if receiver := "pointer"; m.Obj().Exported() {
			if ofValue.Lookup(nil, m.Obj().Name()) != nil {
				receiver = "value"
			}
			l.add("%s.%s %s method %s", o.Name(), m.Obj().Name(), receiver, l.spell(m.Type()))
		}
	}
}

func publicAPI(t *testing.T) []string {
	exports := map[string]string{}
	for line := range strings.Lines(goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	l := apiLister{t: t}
	for _, path := range publicPackages {
		var err error
		if l.pkg, err = packages.Import(path); err != nil {
			t.Fatal(err)
		}
		for _, name := range l.pkg.Scope().Names() {
			if token.IsExported(name) {
				l.addObject(l.pkg.Scope().Lookup(name))
			}
		}
	}
	return l.lines
}

func TestThePublicGoAPIIsAsPromised(t *testing.T) {
	t.Parallel()
	if testedWithRace() {
		t.Skip("it would compile the packages once more")
	}
	const file = "testdata/api.txt"
	c := &Cluster{TB: t}
	list, err := os.ReadFile(file)
	c.Check(err)
	promised, present := strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' }), publicAPI(t)
	if *pin {
		promised = slices.Compact(slices.Sorted(slices.Values(append(promised, present...))))
		c.Check(os.WriteFile(file, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("a release has promised %s", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(promised, line) {
			t.Errorf("%s is new; if it is meant for good, run this test with -pin", line)
		}
	}
}
