package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"metering.dev/dedup/engine/internal/bucket"
)

// stallTimeout ends a download that gets nothing, since the stores' libraries would wait for ever, and the meter with them.
const stallTimeout = 2 * time.Minute

var errStalled = fmt.Errorf("the store has sent nothing for %v", stallTimeout)

// Open starts to download a snapshot.
func (f Folder) Open(ctx context.Context, object bucket.Object) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()
	content, err := f.Store.Open(ctx, object)
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return &download{content, ctx, cancel, stall}, nil
}

type download struct {
	content io.ReadCloser
	ctx     context.Context //nolint:containedctx // Read has no parameter for it.
	cancel  context.CancelCauseFunc
	// stall runs only during a read, so a slow disk does not count.
	stall *time.Timer
}

func (d *download) Read(p []byte) (int, error) {
	d.stall.Reset(stallTimeout)
	defer d.stall.Stop()
	n, err := d.content.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(d.ctx), err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.content.Close()
}
