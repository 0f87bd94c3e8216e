package store

import bolt "go.etcd.io/bbolt"

// mostMapped is how many bytes are read through bbolt's mapping between releases of it.
const mostMapped = 16 << 20

// noteRead keeps the file from swelling the process. A page that has been read through the
// mapping counts as the process's memory from then on, though it is seldom read again.
func (f *file) noteRead(tx *bolt.Tx, bytes int64) {
	if f.mapped.Add(bytes) >= mostMapped {
		f.mapped.Store(0)
		releaseMapping(tx)
	}
}
