import { createAccount, createOperator, createUser } from 'nkeys.js';
import { keyPairOf } from '.';

test.each([
  ['a user', createUser],
  ['an account', createAccount],
  ['an operator', createOperator],
])("the seed of %s gives the keys and signatures that NATS's own library gives", (_, create) => {
  const theirs = create();
  const ours = keyPairOf(theirs.getSeed());
  const data = Buffer.from('a nonce');
  expect(ours.getPublicKey()).toBe(theirs.getPublicKey());
  expect([...ours.getPrivateKey()]).toEqual([...theirs.getPrivateKey()]);
  expect([...ours.sign(data)]).toEqual([...theirs.sign(data)]);
});
