package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// command is a program that reads an input and leaves the accepted records in a file.
type command struct {
	name  string
	args  []string
	stdin string
	// toStdout is for a program that cannot be told the output's name.
	toStdout bool
}

func (b *bench) outputFor(in input) string { return b.path("output." + in.extension) }

// commandContender makes a contender of a command.
func (b *bench) commandContender(ctx context.Context, in input, c command) contender {
	return contender{c.name, distinct(in.records), func() (trial, error) {
		output := b.outputFor(in)
		defer os.Remove(output)
		//nolint:gosec // Running the programs that the caller names is the benchmark.
		cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
		// Spills go to the same disk, and awk is fastest with no locale.
		cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "TMPDIR="+b.dir, "LC_ALL=C")
		cmd.Stdin = strings.NewReader(c.stdin)
		if c.toStdout {
			file, err := os.Create(output)
			if err != nil {
				return trial{}, err
			}
			defer file.Close()
			cmd.Stdout = file
		}
		// Load the input into the page cache, and flush pending writes, before timing.
		if err := errors.Join(copyFile(io.Discard, in.path), forgetPeakRSS()); err != nil {
			return trial{}, err
		}
		syscall.Sync()
		t, err := timeCommand(cmd)
		if err == nil {
			t.answer, err = readOutput(output, in.format)
		}
		return t, err
	}}
}

func timeCommand(cmd *exec.Cmd) (trial, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return trial{}, err
	}
	scratchPeak := watchScratchFiles(cmd.Process.Pid)
	err := cmd.Wait()
	elapsed, stored := time.Since(start), scratchPeak()
	if err != nil {
		return trial{}, fmt.Errorf("%w\n%s", err, &stderr)
	}
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage) //nolint:forcetypeassert // It is on every Unix.
	return trial{elapsed: elapsed, cpu: cpuTime(cmd), peakRSS: float64(usage.Maxrss) * 1024, stored: stored}, nil
}

// cpuTime is for a command that has ended.
func cpuTime(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

var digestSeed = maphash.MakeSeed()

func readOutput(path string, f format) (answer, error) {
	var lines lineCounter
	var digest maphash.Hash
	digest.SetSeed(digestSeed)
	err := copyFile(io.MultiWriter(&lines, &digest), path)
	return answer{int(lines) - strings.Count(f.header, "\n"), digest.Sum64()}, err
}

type lineCounter int

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
