-- A PostgreSQL table for docs/guides/export-a-database.md.
CREATE TABLE invoices (
    id bigint PRIMARY KEY,
    issued_on date NOT NULL,
    customer text NOT NULL,
    amount numeric(10, 2) NOT NULL,
    paid boolean NOT NULL,
    terms interval NOT NULL DEFAULT '30 days'
);

INSERT INTO invoices (id, issued_on, customer, amount, paid) VALUES
    (1, '2026-01-05', 'Harbour Books', 120.50, true),
    (2, '2026-01-19', 'Linden Café', 38.00, true),
    (3, '2026-02-02', 'Harbour Books', 74.25, false),
    (4, '2026-02-27', 'North Cycles', 910.00, false);
