package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

const stock = 48

type row struct{ orders, left, oversold, stranded, repeatBuyers int }

// The servers are private, since the ways are written for PostgreSQL's defaults and one Redis.
func TestTheTable(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	servers := []string{"--db", testenv.PrivatePostgres(t).URL(), "--redis", testenv.PrivateRedis(t).URL()}
	run := func(args string) map[string]row {
		var out strings.Builder
		args = fmt.Sprint("--stock ", stock, " --buyers 120 --clients 8 ", args)
		if err := compare(t.Context(), append(strings.Fields(args), servers...), &out); err != nil {
			t.Fatal(err)
		}
		t.Logf("%s\n%s", args, &out)
		rows := map[string]row{}
		for _, line := range strings.Split(strings.TrimSpace(out.String()), "\n")[1:] {
			var (
				name string
				r    row
			)
			if _, err := fmt.Sscan(line, &name, &r.orders, &r.left, &r.oversold, &r.stranded, &r.repeatBuyers); err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			rows[name] = r
		}
		return rows
	}
	exact := func(rows map[string]row, names ...string) {
		t.Helper()
		for _, name := range names {
			if rows[name] != (row{orders: stock}) {
				t.Errorf("%s: got %+v, want exactly the stock sold", name, rows[name])
			}
		}
	}

	one := run("")
	exact(one, "lock-around-tx", "process-queue", "for-update", "version-column", "redis-watch", "redis-lua", "message-queue", "guarded-update", "sale")
	if decr := one["redis-decr"]; decr != (row{orders: stock - decr.left, left: decr.left}) { // It may refuse buyers while stock remains.
		t.Errorf("redis-decr: got %+v, want each unit sold once or left", decr)
	}
	if len(one) != len(ways) || one["no-lock"].oversold == 0 || one["cached-read"].oversold == 0 {
		t.Error("want a row for each way, and those without a lock oversold")
	}

	exact(run("--processes 2 --only for-update,redis-lua,sale"), "for-update", "redis-lua", "sale")
	exact(run("--processes 2 --kill --only guarded-update,sale"), "guarded-update", "sale")

	// A race may be missed in any one run.
	testenv.Eventually(t, "a lock in one process to fail in two", func() bool {
		return run("--processes 2 --only lock-around-tx")["lock-around-tx"].oversold > 0
	})
	testenv.Eventually(t, "a kill to strand stock that is counted in Redis", func() bool {
		return run("--kill --only message-queue")["message-queue"].stranded > 0
	})
}

func TestBadFlags(t *testing.T) {
	for args, want := range map[string]string{"--processes 3": "1 or 2", "--only luck": `"luck"`, "--stock 0": "--stock"} {
		if _, _, err := parse(strings.Fields("--db x --redis y " + args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error that says %s", args, err, want)
		}
	}
}
