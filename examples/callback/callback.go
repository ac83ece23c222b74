package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

// acknowledgement is the reply that makes the provider stop resending.
const acknowledgement = "success"

type event struct {
	Payment string `json:"payment"`
	Status  string `json:"status"`
	Wallet  string `json:"wallet"`
	Amount  int64  `json:"amount"`
}

// provider is the only caller, since only signed requests reach the guard.
func provider(*http.Request) string { return "provider" }

// callback checks the signature outside the guard, so that a forgery can neither take a payment's
// number nor see a replay.
func callback(secret string, guard *middleware.Guard, handler middleware.AtomicFunc) http.Handler {
	once := guard.With(middleware.Route{
		Key:         middleware.JSONMember("top-up", "payment"), // not the event's id: one payment can cause several events
		Fingerprint: middleware.OnlyFields("wallet", "amount"),  // copies differ in their other members
	}).Atomic(handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e event
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		switch {
		case err != nil:
			problem.Write(w, problem.New(problem.Invalid, "the body is cut short, or larger than 64 KiB"))
		case !hmac.Equal([]byte(r.Header.Get("X-Signature")), []byte(sign(secret, body))):
			problem.Write(w, problem.New(problem.Unauthorized, "the signature is wrong"))
		case json.Unmarshal(body, &e) != nil:
			problem.Write(w, problem.New(problem.Invalid, "the body is not an event"))
		case e.Status == "pending" || e.Status == "failed": // There is nothing to book, and it must not use up the payment's number.
			_, _ = io.WriteString(w, acknowledgement)
		case e.Status != "succeeded": // Acknowledged, a refund would be lost. Refused, it is sent again and shows as failing.
			problem.Write(w, problem.New(problem.Invalid, "events of this status are not handled"))
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			once.ServeHTTP(w, r)
		}
	})
}

func sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// credit's acknowledgement leaves only once the credit is committed.
func credit(books *ledger.Ledger) middleware.AtomicFunc {
	return func(w http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
		var e event
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			return err
		}
		_, err := books.In(tx).Transfer(r.Context(), ledger.Transfer{ID: "top-up:" + e.Payment, From: "bank", To: e.Wallet, Amount: e.Amount})
		// Support may have imported this top-up first. It is then credited, and the provider must be told to stop.
		// Any SQL of your own belongs after this check, and only where err is nil.
		if err != nil && !errors.Is(err, ledger.ErrAlreadyDone) {
			return err
		}
		_, err = io.WriteString(w, acknowledgement)
		return err
	}
}
