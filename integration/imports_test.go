package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tarnstore/tarn/"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func rank(path string) int {
	root, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
	return slices.Index(roots, root)
}

// The SDK's own tests and examples are exempt: they start a node, as users' tests do.
func TestImportsPointDown(t *testing.T) {
	const each = `{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{if ne .Name "client"}}{{join .XTestImports " "}}{{end}}`
	for line := range strings.Lines(goList(t, "-f", each, module+"...")) {
		paths := strings.Fields(line)
		if rank(paths[0]) < 0 {
			t.Errorf("%s is outside the roots %v", paths[0], roots)
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && rank(imported) < rank(paths[0]) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}

func TestTheSDKLinksNoServer(t *testing.T) {
	for _, path := range strings.Fields(goList(t, "-deps", module+"rpc/client")) {
		if strings.Contains(path, "pebble") || strings.Contains(path, "raft") || strings.Contains(path, "bbolt") {
			t.Errorf("rpc/client depends on %s", path)
		}
	}
}
