package middleware_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/internal/testenv/relay"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

func TestTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	for _, guarded := range []mode{wrapped, atomically} {
		var handler counter
		env, link := testenv.Postgres(t).RelayDB(t)
		h := guarded(instance(t, env, middleware.Config{}).With(byKey), &handler)
		link.Refuse()
		post(h, "k", "").wantCode(t, problem.Unavailable)
		handler.want(t, 0)
		link.Heal()
		post(h, "k", "").wantFresh(t, http.StatusCreated)
	}
}

// eachCommitForm runs test where Wrap's commit is one statement, and where it is a transaction.
// committing is a word of the message that commits a write of the key "doubt".
func eachCommitForm(t *testing.T, test func(t *testing.T, env *testenv.Env, link *relay.Relay, committing string)) {
	server := testenv.PrivatePostgres(t)
	for i, committing := range []string{"doubt", "COMMIT"} {
		t.Run(testenv.Drivers[i].Name, func(t *testing.T) {
			if testenv.Pooled() {
				committing = "COMMIT"
			}
			env, link := testenv.Drivers[i].Migrated(t, server.URL()).RelayDB(t)
			env.DB.MustExec(`DELETE FROM debitonce_requests`)
			test(t, env, link, committing)
		})
	}
}

func TestWrapSettlesALostCommitByWritingAgain(t *testing.T) {
	t.Parallel()
	eachCommitForm(t, func(t *testing.T, env *testenv.Env, link *relay.Relay, committing string) {
		var handler counter
		var resultDropped <-chan struct{}
		h := instance(t, env, middleware.Config{CacheBytes: -1}).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			resultDropped = link.DropReply(committing)
			handler.ServeHTTP(w, r)
		}))
		claimDropped := link.DropReply(committing)
		first := post(h, "doubt", "").wantFresh(t, http.StatusCreated)
		<-claimDropped
		<-resultDropped
		post(h, "doubt", "").wantReplayOf(t, first)
		handler.want(t, 1)
	})
}

func TestAClaimInDoubtIsWithdrawn(t *testing.T) {
	t.Parallel()
	eachCommitForm(t, func(t *testing.T, env *testenv.Env, link *relay.Relay, committing string) {
		var handler counter
		h := instance(t, env, middleware.Config{Lease: time.Hour, Wait: 10 * time.Millisecond}).Wrap(&handler)
		link.DropReply(committing)
		link.DropReply(committing)
		post(h, "doubt", "").wantCode(t, problem.Unavailable)
		handler.want(t, 0)
		testenv.Eventually(t, "the key to be free", func() bool { return post(h, "doubt", "").status == http.StatusCreated })
		handler.want(t, 1)
	})
}

func TestAClaimDoesNotWaitOutALockedTable(t *testing.T) {
	t.Parallel()
	var handler counter
	env := testenv.Postgres(t)
	h := instance(t, env, middleware.Config{Wait: 10 * time.Millisecond}).Wrap(&handler)
	for _, key := range []string{"prepares", "the statement"} {
		post(h, key, "").wantFresh(t, http.StatusCreated)
	}
	lock := env.OpenDB(t).MustBeginTx(t.Context(), nil)
	defer lock.Rollback()
	lock.MustExec(`LOCK TABLE debitonce_requests IN SHARE MODE`) // as CREATE INDEX does
	if got := post(h, "k", ""); got.code() != problem.Unavailable && got.code() != problem.InProgress {
		t.Fatalf("got %v", got)
	}
	testenv.Eventually(t, "no statement to be left waiting", func() bool {
		var waiting int
		return lock.Get(&waiting, `SELECT count(*) FROM pg_locks WHERE relation = 'debitonce_requests'::regclass AND NOT granted`) == nil && waiting == 0
	})
	handler.want(t, 2)
	_ = lock.Rollback()
	testenv.Eventually(t, "the key to be free", func() bool { return post(h, "k", "").status == http.StatusCreated })
}

func TestAResultWaitsInMemoryForTheDatabase(t *testing.T) {
	t.Parallel()
	var handler counter
	env, link := testenv.Postgres(t).RelayDB(t)
	h := instance(t, env, middleware.Config{Lease: 150 * time.Millisecond}).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		link.Refuse()
		handler.ServeHTTP(w, r)
	}))
	post(h, "k", "x").wantCode(t, problem.OutcomeUnknown) // never the handler's success, nor a 503
	link.Heal()
	testenv.Eventually(t, "the result", func() bool { return post(h, "k", "x").body == "run 1: x" })
	handler.want(t, 1)
}

func TestClosingNamesAResultThatCouldNotBeStored(t *testing.T) {
	t.Parallel()
	env, link := testenv.Postgres(t).RelayDB(t)
	core, logs := observer.New(zap.ErrorLevel)
	guard := instance(t, env, middleware.Config{Logger: zap.New(core)})
	post(guard.Wrap(after(func(*http.Request) { link.Refuse() }, &counter{})), "k", "x").wantCode(t, problem.OutcomeUnknown)
	guard.Close()
	if logs.FilterField(zap.String("key", "k")).FilterField(zap.Int("status", http.StatusCreated)).Len() != 1 {
		t.Errorf("logged %v", logs.All())
	}
}

func TestAtomicReportsALostCommitAsUnknown(t *testing.T) {
	t.Parallel()
	var handler counter
	env, link := testenv.Postgres(t).RelayDB(t)
	guard := instance(t, env, middleware.Config{})
	h := atomically(guard.With(byKey), &handler)
	post(atomically(guard.With(byKey), &counter{}), "makes the signing key", "")
	link.DropReply("COMMIT")
	post(h, "committed", "x").wantCode(t, problem.OutcomeUnknown)
	post(h, "committed", "x").wantReplayOf(t, reply{status: http.StatusCreated, body: "run 1: x"})
	link.DropRequest("COMMIT")
	post(h, "lost", "x").wantCode(t, problem.OutcomeUnknown)
	post(h, "lost", "x").wantFresh(t, http.StatusCreated)
}

func TestALockedKeyDoesNotHarmItsBatch(t *testing.T) {
	t.Parallel()
	env, slow := testenv.Postgres(t), newStall(t)
	locker := atomically(instance(t, env, middleware.Config{}).With(byKey), slow.before(&counter{}))
	slow.start(t, func() reply { return post(locker, "k7", "") })
	h := instance(t, env, middleware.Config{Wait: time.Millisecond}).Wrap(&counter{})
	for i, got := range atOnce(20, func(i int) reply { return post(h, fmt.Sprint("k", i), "") }) {
		if i == 7 {
			got.wantCode(t, problem.InProgress)
		} else {
			got.wantFresh(t, http.StatusCreated)
		}
	}
}
