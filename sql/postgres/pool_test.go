package postgres_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/sql/postgres"
)

func TestPoolIsBoundedAndKeepsItsConnections(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.EmptyPostgres(t))
	var conns []*sql.Conn
	for range 5 {
		conn, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	if stats := db.Stats(); stats.MaxOpenConnections != 32 || stats.Idle != len(conns) {
		t.Fatalf("got %+v", stats)
	}
}

// A lib/pq connection can stick for good, so none may live for ever.
func TestConnectionsAreReplaced(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.EmptyPostgres(t)+"&conn_lifetime=1")
	testenv.Eventually(t, "a connection is replaced", func() bool {
		return db.PingContext(t.Context()) == nil && db.Stats().MaxLifetimeClosed > 0
	})
}

func TestConnectingToAFrozenServerEnds(t *testing.T) {
	t.Parallel()
	relay, address := testenv.Relay(t, testenv.EmptyPostgres(t))
	relay.Freeze()
	if _, err := postgres.Open(context.WithoutCancel(t.Context()), address+"&socket_timeout=0"); err == nil {
		t.Fatal("it opened")
	}
}
