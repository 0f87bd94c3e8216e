package store

import (
	"runtime"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// queue gathers the updates that arrive while a commit is in progress, so that
// they share the next one. No timer is involved: a lone update commits at once.
type queue struct {
	// lastSize is that of the last group. Only the goroutine that commits uses it.
	lastSize int

	mu sync.Mutex
	// isBusy is set while some goroutine is committing, or is about to.
	isBusy  bool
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
	g, wasIdle := s.queue.join(fn)
	if wasIdle && s.commitWaiting() {
		go s.commitUntilIdle()
	}
	<-g.done
	return g.err
}

// commitUntilIdle saves each group from waiting for one of its callers to be scheduled.
func (s *Store) commitUntilIdle() {
	for more := true; more; {
		more = s.commitWaiting()
	}
}

// commitWaiting commits the group that waits, and reports whether there is another by then.
func (s *Store) commitWaiting() (more bool) {
	s.queue.letOthersJoin()
	err := s.failed(guard(s.compactIfBehind)) // After a panic, the queue would stay busy for ever.
	g := s.queue.take()
	if err == nil {
		err = s.commit(normalWrite, g.updates...)
	}
	g.err = err
	close(g.done)
	return s.queue.staysBusy()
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

func (q *queue) join(fn func(*Tx)) (g *group, wasIdle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = &group{done: make(chan struct{})}
	}
	q.waiting.updates = append(q.waiting.updates, fn)
	wasIdle, q.isBusy = !q.isBusy, true
	return q.waiting, wasIdle
}

// manyUpdates is the size of a group that shows the store to have many callers at once.
const manyUpdates = 8

// letOthersJoin yields to the goroutines that are ready to run, for as long as that adds updates. A
// commit takes as much processor time as ten small requests, so a busy server gains from having fewer.
func (q *queue) letOthersJoin() {
	// With one processor, they could otherwise run only between commits, and so would each commit alone.
	if q.lastSize < manyUpdates && runtime.GOMAXPROCS(0) > 1 {
		return
	}
	for size := 0; q.size() > size; {
		size = q.size()
		runtime.Gosched()
	}
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting.updates)
}

func (q *queue) take() (g *group) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g, q.waiting = q.waiting, nil
	q.lastSize = len(g.updates)
	return g
}

func (q *queue) staysBusy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isBusy = q.waiting != nil
	return q.isBusy
}

// compactIfBehind makes the writer compact if background compaction is a whole table behind.
// That bounds both memory and the journal that a start must replay.
func (s *Store) compactIfBehind() error {
	for s.isBehind() {
		if _, err := s.step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) isBehind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active.items) >= s.active.limit+s.sizes.Table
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
	if len(s.active.items) >= s.active.limit {
		s.wakeUp()
	}
	return nil
}
