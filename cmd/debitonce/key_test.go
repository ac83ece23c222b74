package main

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/token"
)

func TestNamedKeysOnARunningServer(t *testing.T) {
	t.Parallel()
	eachEmptyDatabase(t, func(t *testing.T, db string) {
		t.Parallel()
		key := func(status int, args ...string) string {
			return runCLI(t, status, append([]string{"key", "--db", db, "--operator", "ann"}, args...)...)
		}
		server := testenv.Start(t, "serve", "--db", db, "--api-key", "chosen")
		support := strings.Fields(key(0, "add", "support", "--can", "read"))[0]
		shop := strings.Fields(key(0, "add", "shop", "--can", "pay", "--from", "a,b", "--from", "wallet-"))[0]
		callServe(t, 201, shop, "POST", server.URL+"/v1/accounts", `{"id":"wallet-1","unit":"USD"}`)
		callServe(t, 403, support, "POST", server.URL+"/v1/accounts", `{"id":"wallet-2","unit":"USD"}`)
		signIn := func() int {
			request, _ := http.NewRequest(http.MethodGet, server.URL+"/console/", nil)
			request.SetBasicAuth("", support)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			return response.StatusCode
		}
		if status := signIn(); status != http.StatusOK {
			t.Errorf("the console answered a named key with %d", status)
		}
		var stored [][]byte
		if err := testenv.OpenDB(t, db).Select(&stored, `SELECT hash FROM debitonce_keys`); err != nil || len(stored) != 2 || len(stored[0]) != 32 {
			t.Errorf("stored %q, %v", stored, err)
		}

		var poll sync.WaitGroup
		poll.Go(func() { callServe(t, 401, support, "GET", server.URL+"/v1/events?after=now&wait=60", "") })
		key(0, "revoke", "support")
		testenv.Eventually(t, "the server to refuse the key", func() bool { return signIn() == http.StatusUnauthorized })
		callServe(t, 201, shop, "POST", server.URL+"/v1/accounts", `{"id":"wallet-3","unit":"USD"}`)
		poll.Wait()
		if listed := key(0, "list"); strings.Contains(listed, "support") || strings.Contains(listed, "dk_") {
			t.Errorf("listed:\n%s", listed)
		}
		wantInOutput(t, key(0, "list", "--all"), "support", `"a,b" "wallet-"`, `by "operator:ann"`)
		wantInOutput(t, key(1, "revoke", "support"), "no key named")
		wantInOutput(t, key(1, "add", "shop", "--can", "admin"), "already")
		wantInOutput(t, key(1, "add", "x", "--can", "pay", "--from", ""), "--from")
		wantInOutput(t, key(1, "add", "x", "--can", "admin", "--from", "a"), "--can pay")
		wantInOutput(t, key(1, "add", "operator:ann", "--can", "read"), "letters")
		wantInOutput(t, key(1, "add", "default", "--can", "read"), "reserved")
		key(2, "add", "x")
	})
}

func TestTheReleasedKeyWorksAndLeavesTheDatabase(t *testing.T) {
	eachEmptyDatabase(t, func(t *testing.T, db string) {
		runCLI(t, 0, "migrate", "--db", db)
		pool := testenv.OpenDB(t, db)
		pool.MustExec(`INSERT INTO debitonce_secrets (name, value) VALUES ('api', $1)`, bytes.Repeat([]byte{0xab}, 32))
		server := testenv.Start(t, "serve", "--db", db)
		callServe(t, 201, "dk_"+strings.Repeat("ab", 32), "POST", server.URL+"/v1/accounts", `{"id":"bank","unit":"USD","external":true}`)
		var left int
		if err := pool.Get(&left, `SELECT count(*) FROM debitonce_secrets WHERE name = 'api'`); err != nil || left != 0 {
			t.Errorf("%d keys are left in the clear, %v", left, err)
		}
	})
}

func TestARoleThatOnlyReadsGetsReportsAndNoKey(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	admin := testenv.Migrated(t, server.URL()).DB
	admin.MustExec(`INSERT INTO debitonce_secrets (name, value) VALUES ('api', 'a'), ('token', 'b'), ('token/old', 'c');
		CREATE ROLE reports LOGIN; GRANT pg_read_all_data TO reports;
		CREATE ROLE app LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app`)
	as := func(role string) string { return strings.Replace(server.URL(), "postgres@", role+"@", 1) }
	for role, want := range map[string]int{"reports": 0, "app": 3} {
		var seen int
		if err := testenv.OpenDB(t, as(role)).Get(&seen, `SELECT count(*) FROM debitonce_secrets`); err != nil || seen != want {
			t.Errorf("%s sees %d keys, want %d; %v", role, seen, want, err)
		}
	}
	runCLI(t, 0, "key", "rotate-signing", "--db", as("app"))
	runCLI(t, 1, "key", "--db", as("reports"))
	for _, command := range []string{"report balances", "report totals", "export"} {
		runCLI(t, 0, append(strings.Fields(command), "--db", as("reports"))...)
	}
}

func TestOnSQLiteTheDatabaseAloneMakesNoToken(t *testing.T) {
	db := testenv.EmptySQLite(t)
	server := testenv.Start(t, "serve", "--db", db, "--api-key", "k")
	callServe(t, 201, "k", "POST", server.URL+"/v1/accounts", `{"id":"bank","unit":"USD","external":true}`)
	callServe(t, 201, "k", "POST", server.URL+"/v1/accounts", `{"id":"shop","unit":"USD"}`)
	beside, err := os.ReadFile(db + ".signing-key")
	if info, _ := os.Stat(db + ".signing-key"); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	pay := func(status int, keys ...[]byte) {
		tokens := token.New(testenv.OpenDB(t, db), token.Config{SigningKeys: keys})
		defer tokens.Close()
		issued, err := tokens.Issue(t.Context(), token.Order{Operation: "/v1/payments", Payer: "bank", To: "shop", Amount: 1})
		if err != nil {
			t.Fatal(err)
		}
		callServe(t, status, "k", "POST", server.URL+"/v1/payments", `{"from":"bank","token":"`+issued.Token+`"}`)
	}
	pay(410)
	runCLI(t, 0, "key", "rotate-signing", "--db", db)
	pay(201, bytes.TrimSpace(beside))
	runCLI(t, 0, "backup", "--db", db, db+".copy")
	restored := testenv.Start(t, "serve", "--db", db+".copy", "--api-key", "k")
	testenv.Eventually(t, "a warning of the missing key", func() bool { return strings.Contains(restored.Output(), "tokens is missing") })
	wantInOutput(t, runCLI(t, 1, "serve", "--db", db, "--signing-key", "short"), "32 characters")
	wantInOutput(t, runCLI(t, 2, "serve", "--db", db, "--signing-key", ""), "DEBITONCE_SIGNING_KEY is set but empty")
}
