package store

import (
	"sync"

	bolt "go.etcd.io/bbolt"
)

// queue gathers the updates that arrive while a commit is in progress, so that
// they share the next one. No timer is involved: a lone update commits at once.
type queue struct {
	// committing is held by the caller that commits a group.
	committing sync.Mutex

	mu      sync.Mutex
	waiting *group
}

type group struct {
	updates []func(*Tx)
	done    chan struct{}
	err     error
}

// Update calls fn at most once, with exclusive access, and returns when its changes and
// everything it read are on disk. If Update fails, the changes are undone and what fn read must
// be discarded. The function may run on another goroutine, and must not block.
func (s *Store) Update(fn func(*Tx)) error {
	g, first := s.queue.join(fn)
	if !first {
		<-g.done
		return g.err
	}
	defer close(g.done)
	s.queue.committing.Lock()
	defer s.queue.committing.Unlock()
	g.err = s.compactIfBehind()
	s.queue.closeGroup()
	if g.err == nil {
		g.err = s.commit(normalWrite, g.updates...)
	}
	return g.err
}

// Release is [Store.Update] for a change that frees more space than it takes, such
// as trimming a log. It works on a full disk.
func (s *Store) Release(fn func(*Tx)) error { return s.commit(freeingWrite, fn) }

// View calls fn with exclusive access, and then undoes its changes.
func (s *Store) View(fn func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx, err := s.run(fn)
	tx.rollBack()
	return err
}

func (q *queue) join(fn func(*Tx)) (g *group, first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first = q.waiting == nil
	if first {
		q.waiting = &group{done: make(chan struct{})}
	}
	q.waiting.updates = append(q.waiting.updates, fn)
	return q.waiting, first
}

func (q *queue) closeGroup() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = nil
}

// compactIfBehind makes the writer compact if background compaction is a whole table behind.
// That bounds both memory and the journal that a start must replay.
func (s *Store) compactIfBehind() error {
	for s.activeCount() >= 2*s.sizes.Table {
		if _, err := s.step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) activeCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active.items)
}

func (s *Store) run(updates ...func(*Tx)) (*Tx, error) {
	tx := &Tx{store: s, format: s.format, reserve: s.head.Reserve}
	if err := s.Err(); err != nil {
		return tx, err
	}
	return tx, s.failed(s.file.view(func(view *bolt.Tx) error {
		tx.bolt, tx.blocks = view, s.file.blockReader(view)
		for _, update := range updates {
			update(tx)
		}
		tx.encodeDraft()
		return tx.err
	}))
}

func (s *Store) commit(kind writeKind, updates ...func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx, err := s.run(updates...)
	if err == nil && tx.changed() && s.durable() {
		err = s.write(kind, tx.reserve, tx.save)
	}
	if err != nil {
		tx.rollBack()
		return err
	}
	s.format, s.metadata = tx.format, tx.Note()
	s.active.commit(tx.firstWritten())
	if len(s.active.items) >= s.sizes.Table {
		s.wakeUp()
	}
	return nil
}
