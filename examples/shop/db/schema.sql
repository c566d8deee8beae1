-- Safe to run again: any change to this file makes a new Job.
CREATE TABLE IF NOT EXISTS products (name text PRIMARY KEY, cents integer NOT NULL);
INSERT INTO products VALUES ('rope', 1200), ('shackle', 450) ON CONFLICT DO NOTHING;

DO $$ BEGIN
    CREATE ROLE visitor NOLOGIN;
EXCEPTION WHEN duplicate_object THEN NULL;
END $$;
GRANT SELECT ON products TO visitor;
