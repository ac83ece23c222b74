package main

import (
	"errors"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/debitonce/debitonce/middleware"
)

// chiRouter needs no adapter: Wrap is a chi middleware as it is.
func chiRouter(guard *middleware.Guard, pay payFunc) http.Handler {
	router := chi.NewRouter()
	router.Use(chimiddleware.Recoverer)
	router.With(guard.Wrap).Post("/bills/{bill}/pay", func(w http.ResponseWriter, r *http.Request) {
		switch receipt, err := pay(chi.URLParam(r, "bill")); {
		case errors.Is(err, errDeclined):
			http.Error(w, "declined", http.StatusPaymentRequired)
		case err != nil:
			http.Error(w, "failed", http.StatusInternalServerError)
		case receipt == "":
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, receipt)
		}
	})
	return router
}
