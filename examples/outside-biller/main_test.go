package main

func Example() {
	main()
	// Output:
	// bill-1: captured; balance 9000, available 9000
	// bill-2: released; balance 9000, available 9000
	// bill-3: held; balance 9000, available 6000
	// bill-3: captured; balance 6000, available 6000
	// payments taken by the biller: 2
}
