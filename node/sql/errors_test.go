package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/rpc/pb"
)

func TestAnErrorThatStatementsShareIsNeverChanged(t *testing.T) {
	for _, code := range []pb.Code{pb.Code_CODE_NOT_FOUND, pb.Code_CODE_UNAVAILABLE} {
		shared := pb.Refuse(code, "it was dropped")
		sent := pb.ErrorOf(forClient(fmt.Errorf("the archive stays: %w", shared), 0, "ARCHIVE t"))
		if shared.Message != "it was dropped" {
			t.Errorf("the shared error now says %q", shared.Message)
		}
		if sent.Code != code || !sent.NoEffect || !strings.Contains(sent.Message, "the archive stays: it was dropped") {
			t.Errorf("the client gets %v", sent)
		}
	}
}
