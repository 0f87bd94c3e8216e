package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// server is a process that listens on loopback.
type server struct {
	*process
	address string
	// inspect, if set, is called after the timed work.
	inspect func(*trial) error
}

// examine completes a trial while the server still runs.
func (s server) examine(t *trial) (err error) {
	t.peakRSS, err = s.peakRSS()
	if err != nil || s.inspect == nil {
		return err
	}
	return s.inspect(t)
}

// starter starts a server with its files in the directory state.
type starter func(ctx context.Context, state string) (server, error)

// serve makes a contender of a server, which starts empty at each turn.
func (b *bench) serve(ctx context.Context, name string, launch starter, l load) contender {
	return contender{name, distinct(l.records), func() (trial, error) {
		state, err := os.MkdirTemp(b.dir, "state")
		if err != nil {
			return trial{}, err
		}
		defer os.RemoveAll(state)
		s, err := launch(ctx, state)
		if err != nil {
			return trial{}, err
		}
		syscall.Sync()
		t, err := l.send(ctx, s.address)
		if err == nil {
			err = s.examine(&t)
		}
		s.stop()
		t.cpu = cpuTime(s.cmd)
		if err == nil {
			t.stored, err = folderSize(state)
		}
		return t, err
	}}
}

func folderSize(dir string) (size float64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size())
		}
		return err
	})
	return size, err
}
