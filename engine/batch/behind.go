package batch

import "io"

// behindSize is how far the writing of an output may lag.
const behindSize = 256 << 10

// behind writes on a goroutine of its own, so that judging waits for neither compression
// nor the kernel. A failure shows at a later write, or at Close.
type behind struct {
	*io.PipeWriter
	done chan struct{}
	err  error
}

func writeBehind(to io.Writer) *behind {
	from, pipe := io.Pipe()
	b := &behind{PipeWriter: pipe, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		// Without ReadFrom, the copy must use this buffer.
		_, b.err = io.CopyBuffer(struct{ io.Writer }{to}, from, make([]byte, behindSize))
		from.CloseWithError(b.err)
	}()
	return b
}

// Close waits until all is written. It may be called again.
func (b *behind) Close() error {
	_ = b.PipeWriter.Close() // It never fails.
	<-b.done
	return b.err
}
