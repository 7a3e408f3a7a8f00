package lineedit

import (
	"errors"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// For a terminal that does not know its size.
	widthDefault, heightDefault = 80, 24
	// stopWait is ample for a stop signal to take effect. Without job control it has none.
	stopWait = time.Second
)

// modes sets how a terminal treats its input.
type modes struct {
	fd    int
	saved unix.Termios
}

func saveModes(fd int) (*modes, error) {
	saved, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	return &modes{fd, *saved}, nil
}

func (m *modes) restore() error { return unix.IoctlSetTermios(m.fd, setTermios, &m.saved) }

// edit passes on every key.
func (m *modes) edit() error {
	t := m.unbuffered()
	t.Lflag &^= unix.ISIG
	return unix.IoctlSetTermios(m.fd, setTermios, &t)
}

// hold is for the time between entries. In its usual mode, a terminal would cut the long
// lines of a paste that is still arriving, and echo them into the output.
func (m *modes) hold() error {
	t := m.unbuffered()
	return unix.IoctlSetTermios(m.fd, setTermios, &t)
}

func (m *modes) unbuffered() unix.Termios {
	t := m.saved
	t.Lflag &^= unix.ICANON | unix.ECHO | unix.IEXTEN
	t.Iflag &^= unix.ICRNL | unix.INLCR | unix.IGNCR | unix.ISTRIP
	t.Oflag |= unix.OPOST | unix.ONLCR
	t.Cc[unix.VMIN], t.Cc[unix.VTIME] = 1, 0
	return t
}

// suspend stops the job, as Ctrl-Z usually does, and returns once it is continued.
func (m *modes) suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	err := errors.Join(m.restore(), unix.Kill(0, unix.SIGTSTP))
	select {
	case <-continued:
	case <-time.After(stopWait):
	}
	return err
}

func (m *modes) size() (width, height int) {
	size, err := unix.IoctlGetWinsize(m.fd, unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 || size.Row == 0 {
		return widthDefault, heightDefault
	}
	return int(size.Col), int(size.Row)
}
