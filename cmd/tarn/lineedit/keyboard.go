package lineedit

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

const (
	escape = 0x1b

	// With marks on, a terminal sends pasteStart and pasteEnd around what is pasted.
	pasteMarksOn, pasteMarksOff = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd        = "\x1b[200~", "\x1b[201~"

	// sequenceGapMax tells the start of a key's sequence from the Escape key itself.
	sequenceGapMax = 200 * time.Millisecond
	// pasteGapMax tells a tab in an unmarked paste from one typed by hand.
	pasteGapMax = 10 * time.Millisecond
	cancelCheck = 100 * time.Millisecond
	readBytes   = 4096
)

// key has a name, or else is text to insert.
type key struct{ name, text string }

var (
	wholeSequence   = regexp.MustCompile(`^\x1b\x1b?(\[[0-?]*[ -/]*[@-~]|O[@-~])`)
	partialSequence = regexp.MustCompile(`^\x1b\x1b?(\[[0-?]*[ -/]*|O)?$`)

	// sequences lack their first escape. They are those of xterm, rxvt, tmux and macOS's Terminal.
	sequences = map[string]string{
		"[A": "up", "OA": "up", "[B": "down", "OB": "down",
		"[C": "right", "OC": "right", "[D": "left", "OD": "left",
		"[H": "home", "OH": "home", "[1~": "home", "[7~": "home",
		"[F": "end", "OF": "end", "[4~": "end", "[8~": "end",
		"[1;5C": "word-right", "[1;3C": "word-right", "Oc": "word-right", "\x1b[C": "word-right",
		"[1;5D": "word-left", "[1;3D": "word-left", "Od": "word-left", "\x1b[D": "word-left",
		"[3~": "delete", "[3;5~": "word-delete", "[3;3~": "word-delete",
	}
	controls = map[byte]string{'\r': "enter", '\n': "enter", '\t': "tab", '\b': "backspace", 0x7f: "backspace"}

	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// keyboard turns a terminal's bytes into keys.
type keyboard struct {
	fd          int
	unread      []byte
	err         error // from the terminal; it counts once unread is used up
	afterReturn bool  // a line feed now belongs to the same line break
}

// fill reports whether more bytes came within the wait. It uses select, since on macOS
// poll does not work on terminals.
func (k *keyboard) fill(wait time.Duration) bool {
	for k.err == nil {
		var readable unix.FdSet
		readable.Set(k.fd)
		timeout := unix.NsecToTimeval(wait.Nanoseconds())
		n, err := unix.Select(k.fd+1, &readable, nil, nil, &timeout)
		if err == nil && n == 0 {
			return false
		}
		var chunk [readBytes]byte
		if err == nil {
			n, err = unix.Read(k.fd, chunk[:])
		}
		switch {
		case err == unix.EINTR || err == unix.EAGAIN:
		case err == unix.EIO || err == nil && n == 0: // the terminal has hung up
			k.err = io.EOF
		case err != nil:
			k.err = err
		default:
			k.unread = append(k.unread, chunk[:n]...)
			return true
		}
	}
	return false
}

// ready reports whether a key is there within the wait.
func (k *keyboard) ready(wait time.Duration) bool {
	for len(k.unread) > 0 || k.fill(wait) {
		sameBreak := k.afterReturn && k.unread[0] == '\n'
		if k.afterReturn = false; !sameBreak {
			return true
		}
		k.take(1)
	}
	return false
}

// await waits for fill or ready to succeed.
func (k *keyboard) await(ctx context.Context, arrived func(time.Duration) bool) error {
	for ctx.Err() == nil {
		if arrived(cancelCheck) {
			return nil
		} else if k.err != nil {
			return k.err
		}
	}
	return ctx.Err()
}

func (k *keyboard) take(size int) string {
	taken := string(k.unread[:size])
	k.unread = k.unread[size:]
	return taken
}

func (k *keyboard) next(ctx context.Context) (key, error) {
	if err := k.await(ctx, k.ready); err != nil {
		return key{}, err
	}
	switch first := k.unread[0]; {
	case first == escape:
		return k.sequence(ctx)
	case first == '\t' && k.textFollows():
		return key{text: k.take(1)}, nil
	case first < ' ' || first == 0x7f:
		k.afterReturn = first == '\r'
		return key{name: nameOf(k.take(1)[0])}, nil
	}
	for !utf8.FullRune(k.unread) {
		if err := k.await(ctx, k.fill); err != nil {
			return key{}, err
		}
	}
	_, size := utf8.DecodeRune(k.unread)
	return key{text: k.take(size)}, nil
}

// textFollows reports whether the tabs that are next have more behind them, as in a paste.
func (k *keyboard) textFollows() bool {
	for len(bytes.TrimLeft(k.unread, "\t")) == 0 {
		if !k.fill(pasteGapMax) {
			return false
		}
	}
	return true
}

func nameOf(b byte) string {
	if name := controls[b]; name != "" {
		return name
	} else if b < ' ' {
		return "ctrl-" + string(rune(b|0x60))
	}
	return string(rune(b))
}

func (k *keyboard) sequence(ctx context.Context) (key, error) {
	for partialSequence.Match(k.unread) {
		if !k.fill(sequenceGapMax) {
			k.take(len(k.unread))
			return key{name: "escape"}, nil
		}
	}
	switch sequence := k.take(len(wholeSequence.Find(k.unread))); {
	case sequence == pasteStart:
		return k.paste(ctx)
	case sequences[strings.TrimPrefix(sequence, "\x1b")] != "":
		return key{name: sequences[sequence[1:]]}, nil
	case sequence != "":
		return key{name: "unknown"}, nil
	case k.unread[1] == escape || k.unread[1] >= utf8.RuneSelf:
		k.take(1)
		return key{name: "escape"}, nil
	}
	return key{name: "alt-" + nameOf(k.take(2)[1])}, nil
}

func (k *keyboard) paste(ctx context.Context) (key, error) {
	for searched := 0; ; {
		if end := bytes.Index(k.unread[searched:], []byte(pasteEnd)); end >= 0 {
			text := k.take(searched + end)
			k.take(len(pasteEnd))
			return key{text: newlines.Replace(text)}, nil
		}
		searched = max(0, len(k.unread)-len(pasteEnd))
		if err := k.await(ctx, k.fill); err != nil {
			return key{}, err
		}
	}
}
