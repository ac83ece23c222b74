// Callback credits a wallet once, however often a payment provider reports the top-up.
//
//	CALLBACK_SECRET=example go run ./examples/callback
//	body='{"payment":"pay-1","status":"succeeded","wallet":"wallet-1","amount":2500}'
//	signature=$(printf %s "$body" | openssl dgst -sha256 -hmac example -r | cut -d' ' -f1)
//	curl -H "X-Signature: $signature" -d "$body" localhost:8080/callback
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

func main() {
	listen, path := flag.String("listen", "127.0.0.1:8080", "the address"), flag.String("db", "callback.db", "the SQLite file")
	flag.Parse()
	log.Fatal(run(context.Background(), *listen, *path, os.Getenv("CALLBACK_SECRET")))
}

func run(ctx context.Context, address, path, secret string) error {
	if secret == "" {
		return errors.New("set CALLBACK_SECRET to the secret that the provider signs with")
	}
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	books, guard := ledger.New(db, ledger.Config{}), middleware.New(db, provider, middleware.Config{})
	defer books.Close()
	defer guard.Close()
	if err := errors.Join(store.Migrate(ctx, db), openAccounts(ctx, books)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("Listening at http://%s\n", listener.Addr())
	mux := http.NewServeMux()
	mux.Handle("POST /callback", callback(secret, guard, credit(books)))
	return (&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener)
}

func openAccounts(ctx context.Context, books *ledger.Ledger) error {
	opened := books.OpenAccounts(ctx, ledger.NewAccount{ID: "bank", Unit: "USD", External: true}, ledger.NewAccount{ID: "wallet-1", Unit: "USD"})
	return errors.Join(opened[0].Err, opened[1].Err)
}
