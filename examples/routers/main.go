// Routers guards the same API under chi, gin and echo. Copy the file for your router.
//
//	cd examples/routers && go run . -router gin
//	curl -i -X POST -H 'X-User: wallet-1' -H 'Idempotency-Key: k-1' localhost:8080/bills/bill-1/pay
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

// payFunc stands for your own code. An empty receipt is answered with 204.
type payFunc func(bill string) (receipt string, err error)

var errDeclined = errors.New("declined")

var routers = map[string]func(*middleware.Guard, payFunc) http.Handler{"chi": chiRouter, "gin": ginRouter, "echo": echoRouter}

// userID stands for your own authentication.
func userID(r *http.Request) string { return r.Header.Get("X-User") }

func main() {
	listen, path := flag.String("listen", "127.0.0.1:8080", "the address"), flag.String("db", "routers.db", "the SQLite file")
	router := flag.String("router", "chi", "chi, gin or echo")
	flag.Parse()
	log.Fatal(run(context.Background(), *router, *listen, *path))
}

func run(ctx context.Context, router, address, path string) error {
	if routers[router] == nil {
		return fmt.Errorf("%q is not chi, gin or echo", router)
	}
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := store.Migrate(ctx, db); err != nil {
		return err
	}
	guard := middleware.New(db, userID, middleware.Config{})
	defer guard.Close()
	handler := routers[router](guard, func(bill string) (string, error) {
		return bill + " paid at " + time.Now().Format(time.StampMilli), nil
	})
	return (&http.Server{Addr: address, Handler: handler, ReadTimeout: 10 * time.Second}).ListenAndServe()
}
