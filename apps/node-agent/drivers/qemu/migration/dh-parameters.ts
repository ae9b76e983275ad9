// Unless it is given Diffie-Hellman parameters, a QEMU that listens with TLS searches for a prime of its own. That takes
// from half a second to many, in which its monitor does not answer. From 10.2 on QEMU needs none, and warns that
// the file is deprecated.
import { getDiffieHellman } from 'node:crypto';

/** The 2,048-bit group of RFC 3526. In DER it is a sequence of two integers: the prime, and the generator 2. */
const DER = `30820108 0282010100${getDiffieHellman('modp14').getPrime('hex')} 020102`;

export const DH_PARAMETERS = `-----BEGIN DH PARAMETERS-----
${Buffer.from(DER.replaceAll(' ', ''), 'hex').toString('base64')}
-----END DH PARAMETERS-----
`;
