package main

import (
	"bufio"
	"errors"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/debitonce/debitonce/middleware"
)

func ginRouter(guard *middleware.Guard, pay payFunc) http.Handler {
	router := gin.New()
	router.Use(gin.Recovery())
	router.POST("/bills/:bill/pay", ginGuard(guard.Wrap), func(c *gin.Context) {
		switch receipt, err := pay(c.Param("bill")); {
		case errors.Is(err, errDeclined):
			c.AbortWithStatusJSON(http.StatusPaymentRequired, gin.H{"message": "declined"})
		case err != nil:
			_ = c.Error(err)
		case receipt == "":
			c.Status(http.StatusNoContent)
		default:
			c.String(http.StatusCreated, "%s", receipt)
		}
	})
	return router
}

// ginGuard runs the rest of the chain inside the guard. Middleware that renders c.Errors belongs after it.
func ginGuard(wrap func(http.Handler) http.Handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		request, writer := c.Request, c.Writer
		defer func() {
			c.Request, c.Writer = request, writer
			c.Abort() // Or gin would go on to the handler after a replay or a refusal.
		}()
		wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			earlierErrors := len(c.Errors)
			c.Request, c.Writer = r, &ginWriter{ResponseWriter: writer, inner: w, status: writer.Status(), size: -1}
			c.Next()
			if len(c.Errors) > earlierErrors && c.Writer.Status() == http.StatusOK {
				c.Writer.WriteHeader(http.StatusInternalServerError) // An error left unanswered is no success.
			}
			c.Writer.WriteHeaderNow()
		})).ServeHTTP(writer, request)
	}
}

// ginWriter sends gin's writes to the guard. Like gin's own, it holds the status until the first byte.
type ginWriter struct {
	gin.ResponseWriter
	inner        http.ResponseWriter
	status, size int
}

func (w *ginWriter) Header() http.Header { return w.inner.Header() }
func (w *ginWriter) Status() int         { return w.status }
func (w *ginWriter) Size() int           { return w.size }
func (w *ginWriter) Written() bool       { return w.size >= 0 }

func (w *ginWriter) WriteHeader(status int) {
	if status > 0 && !w.Written() {
		w.status = status
	}
}

func (w *ginWriter) WriteHeaderNow() {
	if !w.Written() {
		w.size = 0
		w.inner.WriteHeader(w.status)
	}
}

func (w *ginWriter) Write(data []byte) (int, error) {
	w.WriteHeaderNow()
	n, err := w.inner.Write(data)
	w.size += n
	return n, err
}

func (w *ginWriter) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func (w *ginWriter) Flush() {
	w.WriteHeaderNow()
	_ = http.NewResponseController(w.inner).Flush()
}

func (w *ginWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.inner).Hijack()
}
