package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// process is a program that runs until it is stopped.
type process struct {
	cmd    *exec.Cmd
	output *bufio.Reader
	// ending is the signal that stops it.
	ending os.Signal
	// lastWords gives the output that was ignored, once the process has ended.
	lastWords chan []byte
}

func start(cmd *exec.Cmd, ending os.Signal) (*process, error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = func() error { return cmd.Process.Signal(ending) }
	return &process{cmd, bufio.NewReader(output), ending, make(chan []byte, 1)}, cmd.Start()
}

// await returns the next line of output that holds the mark.
func (p *process) await(mark string) ([]byte, error) {
	var said strings.Builder
	for {
		line, err := p.output.ReadString('\n')
		if strings.Contains(line, mark) {
			return []byte(line), nil
		}
		if said.WriteString(line); err != nil {
			return nil, fmt.Errorf("%s ended early (%w):\n%s", p.cmd.Path, cmp.Or(p.cmd.Wait(), err), &said)
		}
	}
}

// awaitJSON decodes the next line of output that holds the mark.
func awaitJSON[T any](p *process, mark string) (value T, err error) {
	line, err := p.await(mark)
	if err == nil {
		err = json.Unmarshal(line, &value)
	}
	return value, err
}

// ignoreOutput keeps a full pipe from stalling the process.
func (p *process) ignoreOutput() {
	go func() {
		said, _ := io.ReadAll(p.output)
		p.lastWords <- said
	}()
}

func (p *process) peakRSS() (float64, error) {
	return procBytes(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), "VmHWM")
}

// stop returns when the process has gone.
func (p *process) stop() {
	_ = errors.Join(p.cmd.Process.Signal(p.ending), p.cmd.Wait()) // They only say that it has.
}
