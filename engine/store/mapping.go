package store

import bolt "go.etcd.io/bbolt"

// mostMapped is how many bytes of the logs are read between releases of the mapping.
const mostMapped = 16 << 20

// noteRead keeps logs from swelling the process. A page that has been read through
// bbolt's mapping counts as the process's memory from then on, though a log's values
// are seldom read again. The caller holds the store's lock.
func (f *file) noteRead(tx *bolt.Tx, bytes int64) {
	if f.mapped += bytes; f.mapped >= mostMapped {
		f.mapped = 0
		releaseMapping(tx)
	}
}
